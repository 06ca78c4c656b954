/* The processes, each under its parent. */
#include "report/family.h"

#define DEEPEST_INDENT 24

static void begin(void *state, struct analysis *analysis)
{
    *(struct analysis **)state = analysis;
}

static void print(void *state, struct sheet *sheet)
{
    struct analysis *analysis = *(struct analysis **)state;

    (analysis->options->top ? sheet_table : sheet_whole_table)(sheet, "processes", "Processes");
    for (const struct relative *at = family_in_order(analysis); at->life; at++) {
        const struct life *life = at->life;
        u64 first = MAXIMUM(life->first, analysis->first), end = life_end(analysis, life);
        bool unseen = (life->last && !life->ended && end <= first) || life_is_lost(analysis, life);

        SHEET_ROW(sheet, NUMBER("pid", life->pid), NUMBER("parent", life->parent ? life->parent->pid : CELL_UNKNOWN),
                  NUMBER("uid", life->uid), NUMBER("threads", life->threads), TIME("start", first),
                  DURATION("duration", unseen ? CELL_UNKNOWN : end - MINIMUM(first, end)),
                  TEXT("status", life_outcome(analysis, life, true)),
                  {"command", CELL_TEXT, 2 * MINIMUM(at->depth, DEEPEST_INDENT), life_command(life)});
    }
}

const struct report report_tree = {
    "tree",
    "processes with command line, duration and status",
    {{"forks and exits", POINT_PROCESSES, EVENT_fork}},
    sizeof(struct analysis *),
    begin,
    .print = print,
};
