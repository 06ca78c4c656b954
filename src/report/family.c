/* A parent always turned up before its child, so the order comes from two passes, with no recursion to overflow. */
#include "report/family.h"

#include <stdlib.h>

#include "base/memory.h"

struct node {
    const struct life *life;
    bool chosen;
    size_t size; /* the chosen among it and its descendants */
    size_t next; /* the place of its next child */
    u32 depth;   /* of its children */
};

const struct relative *family_in_order(struct analysis *analysis)
{
    size_t count = analysis->tasks.life_count;
    struct node *nodes = memory_new((count + 1) * sizeof(*nodes)), *root = &nodes[count];

    for (const struct life *life = analysis->tasks.first; life; life = life->next)
        nodes[life->number] = (struct node){life, life_is_chosen(analysis, life)};
    for (size_t i = count; i-- > 0;) {
        const struct life *parent = nodes[i].life->parent;

        nodes[i].size += nodes[i].chosen;
        (parent ? &nodes[parent->number] : root)->size += nodes[i].size;
    }
    struct relative *relatives = analysis_new_memory(analysis, (root->size + 1) * sizeof(*relatives));
    for (struct node *node = nodes; node < root; node++) {
        struct node *parent = node->life->parent ? &nodes[node->life->parent->number] : root;

        if (node->chosen)
            relatives[parent->next] = (struct relative){node->life, parent->depth};
        node->next = parent->next + node->chosen;
        node->depth = parent->depth + node->chosen;
        parent->next += node->size;
    }
    free(nodes);
    return relatives;
}
