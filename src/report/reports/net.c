/* Peers and listeners from calls; handshakes, retransmits and drops from the kernel's events. */
#include "abi/values.h"
#include "report/calls.h"
#include "report/connects.h"

enum {
    TCP_STATE_ESTABLISHED = 1,
    TCP_STATE_SYN_SENT = 2,
};

struct peer {
    const char *address, *role;
    u64 connections, failures, unconfirmed, sent, received, weight;
    int error;
};

struct listener {
    const char *address, *comm;
    u64 accepted;
};

struct mishap {
    const char *what, *where;
    u64 count, bytes;
};

struct net {
    struct analysis *analysis;
    struct map *peers, *listeners, *retransmits, *drops;
    struct map *shaking; /* by remote address */
    struct series *connects, *handshakes;
};

static void begin(void *state, struct analysis *analysis)
{
    static const struct series_kind connects = {"connects", "Connect times, until the program saw the outcome", "peer"};
    static const struct series_kind handshakes = {"handshakes", "TCP handshakes", "peer"};
    struct net *net = state;

    *net = (struct net){analysis,
                        analysis_map(analysis),
                        analysis_map(analysis),
                        analysis_map(analysis),
                        analysis_map(analysis),
                        analysis_map(analysis)};
    net->connects = series_new(analysis, &connects);
    net->handshakes = series_new(analysis, &handshakes);
}

static struct peer *peer_of(struct net *net, const char *address, const char *role)
{
    struct peer *peer = MAP_AT(net->peers, struct peer, (u64)address);

    peer->address = address;
    peer->role = peer->role ? peer->role : role;
    return peer;
}

static void take_connect(void *state, const struct connect *connect)
{
    struct net *net = state;
    struct peer *peer = peer_of(net, connect->address, "server");
    struct occurrence when = connect->when;

    when.detail = connect->error ? calls_error_name(net->analysis, connect->error) : NULL;
    peer->connections += !when.failed && !when.open;
    peer->failures += when.failed;
    peer->unconfirmed += when.open;
    peer->error = connect->error ? connect->error : peer->error;
    series_add(net->connects, series_tally(net->connects, connect->address), &when);
}

static void add_bytes(struct net *net, const struct call *call, int position, size_t message, u64 bytes, bool sent)
{
    struct file *file = call->files[position];
    bool datagram = file && file->type == ABI_SOCK_DGRAM && !file->peer;

    if (file ? file->kind != FILE_SOCKET : !(call_classes(call) & CLASS_NET) || call_classes(call) & CLASS_COPY)
        return;
    const char *address = datagram || !file ? calls_address(net->analysis, call, message) : NULL;
    const char *role = address                            ? "datagrams"
                       : file && calls_was_accepted(file) ? "client"
                       : file && file->peer               ? "server"
                                                          : NULL;
    if (!address && datagram && !sent && file->local)
        address = analysis_format(net->analysis, "? -> %s", file->local);
    address = address ? address : file ? calls_file_name(net->analysis, file) : "(unknown)";
    struct peer *peer = peer_of(net, address, role);
    *(sent ? &peer->sent : &peer->received) += bytes;
    peer->weight += bytes;
}

static void note_messages(struct net *net, const struct call *call)
{
    for (const struct blob *blob = call->blobs; blob < call->blobs + call->blob_count; blob++) {
        size_t offset = 7 * abi_word_size(call->abi); /* msg_len follows the msghdr */

        if (blob->type == BLOB_MMSGHDR && blob->state & BLOB_AT_EXIT && blob->index < call->result &&
            blob->length >= offset + sizeof(u32))
            add_bytes(net, call, 0, blob->index, abi_type_load(&type_uint, call->abi, blob->bytes + offset),
                      call_id(call) == CALL_sendmmsg);
    }
}

static struct listener *listener_of(struct net *net, struct file *file, const struct task *task)
{
    const char *address = file ? calls_file_name(net->analysis, file) : "(unknown)";
    struct listener *listener = MAP_AT(net->listeners, struct listener, (u64)address, (u64)task->life->comm);

    listener->address = address;
    listener->comm = task->life->comm;
    return listener;
}

static bool only_peeks(const struct call *call)
{
    enum call_id id = call_id(call);

    return (id == CALL_recv || id == CALL_recvfrom || id == CALL_recvmsg) && call_has_arguments(call) &&
           call_argument(call, id == CALL_recvmsg ? 2 : 3) & ABI_MSG_PEEK;
}

static bool may_matter(const struct abi_call *row)
{
    return row->classes & (CLASS_NET | CLASS_READ | CLASS_WRITE | CLASS_COPY);
}

static void take_call(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct net *net = state;
    const struct call *call = event->call;
    enum call_id id = call_id(call);
    int from, to;

    if (!chosen || !call->returned || !call->row || call_errno(call) || only_peeks(call))
        return;
    calls_transfer(call, &from, &to);
    if (from >= 0)
        add_bytes(net, call, from, 0, call->result, false);
    if (to >= 0)
        add_bytes(net, call, to, 0, call->result, true);
    if (id == CALL_sendmmsg || id == CALL_recvmmsg)
        note_messages(net, call);
    if (id == CALL_listen ||
        (id == CALL_bind && call->files[0] && call->files[0]->type == ABI_SOCK_DGRAM && call->files[0]->local))
        listener_of(net, call->files[0], task);
    if ((id == CALL_accept || id == CALL_accept4) && call->opened) {
        listener_of(net, call->files[0], task)->accepted++;
        peer_of(net, calls_file_name(net->analysis, call->opened), "client")->connections++;
    }
}

static void count_mishap(struct net *net, struct map *mishaps, const char *what, const char *where, u64 bytes)
{
    what = analysis_text(net->analysis, what);
    where = analysis_text(net->analysis, where);
    struct mishap *mishap = MAP_AT(mishaps, struct mishap, (u64)what, (u64)where);
    *mishap = (struct mishap){what, where, mishap->count + 1, mishap->bytes + bytes};
}

struct handshake {
    struct occurrence when;
    u64 count; /* under way to this address */
};

/* A socket has no port of its own yet when it sends its SYN, so two at once to one address cannot be told apart. */
static void note_state(struct net *net, const struct record *record, struct task *task)
{
    u64 time = analysis_time(net->analysis, record), to = EVENT_NUMBER(record, tcp_state, to);

    if (to != TCP_STATE_SYN_SENT && EVENT_NUMBER(record, tcp_state, from) != TCP_STATE_SYN_SENT)
        return;
    const char *remote = analysis_text(net->analysis, EVENT_TEXT(record, tcp_state, remote));
    struct handshake *shake = MAP_AT(net->shaking, struct handshake, (u64)remote);
    if (!analysis_pairs(net->analysis, shake->when.start))
        shake->count = 0;
    if (to == TCP_STATE_SYN_SENT) {
        *shake = (struct handshake){{time, .task = task, .untimed = shake->count > 0}, shake->count + 1};
    } else if (shake->count) {
        shake->count--;
        shake->when.end = time;
        shake->when.failed = to != TCP_STATE_ESTABLISHED;
        series_offer(net->handshakes, remote, &shake->when);
    }
}

static void take_record(void *state, const struct event *event, struct task *task, bool chosen)
{
    struct net *net = state;
    const struct record *record = event->record;

    if (record->code == EVENT_tcp_state)
        note_state(net, record, task);
    else if (chosen && record->code == EVENT_tcp_retransmit)
        count_mishap(net, net->retransmits, EVENT_TEXT(record, tcp_retransmit, local),
                     EVENT_TEXT(record, tcp_retransmit, remote), 0);
    else if (chosen && record->code == EVENT_net_drop)
        count_mishap(net, net->drops, EVENT_TEXT(record, net_drop, reason), EVENT_TEXT(record, net_drop, location),
                     EVENT_NUMBER(record, net_drop, bytes));
}

static void print(void *state, struct sheet *sheet)
{
    struct net *net = state;
    struct analysis *analysis = net->analysis;

    MAP_EACH(net->peers, struct peer, peer)
        peer->weight |= (u64)((peer->failures || peer->unconfirmed) && !peer->connections)
                        << 63; /* one that was never reached comes first */
    sheet_table(sheet, "peers", "Peers");
    for (struct peer **at = RANKED(analysis, net->peers, struct peer, weight), *peer; (peer = *at); at++)
        SHEET_ROW(sheet, RARE("connections", peer->connections), RARE("failures", peer->failures),
                  RARE("unconfirmed", peer->unconfirmed), BYTES("sent", peer->sent), BYTES("received", peer->received),
                  TEXT("role", peer->role), TEXT("error", peer->error ? calls_error_name(analysis, peer->error) : NULL),
                  TEXT("peer", peer->address));
    sheet_table(sheet, "listeners", "Listeners");
    for (struct listener **at = RANKED(analysis, net->listeners, struct listener, accepted); *at; at++)
        SHEET_ROW(sheet, NUMBER("accepted", (*at)->accepted), TEXT("comm", (*at)->comm),
                  TEXT("address", (*at)->address));
    series_print(net->connects, sheet);
    series_print(net->handshakes, sheet);
    sheet_table(sheet, "retransmits", "TCP retransmits");
    for (struct mishap **at = RANKED(analysis, net->retransmits, struct mishap, count); *at; at++)
        SHEET_ROW(sheet, NUMBER("count", (*at)->count), TEXT("local", (*at)->what), TEXT("remote", (*at)->where));
    sheet_table(sheet, "drops", "Dropped packets");
    for (struct mishap **at = RANKED(analysis, net->drops, struct mishap, count); *at; at++)
        SHEET_ROW(sheet, NUMBER("count", (*at)->count), BYTES("bytes", (*at)->bytes), TEXT("reason", (*at)->what),
                  TEXT("location", (*at)->where));
}

const struct report report_net = {
    "net",
    "peers, listeners, bytes, connect times, retransmits and drops",
    {{"sockets' addresses", POINT_STRUCTURES}, {"retransmits and drops", 0, EVENT_tcp_retransmit}},
    sizeof(struct net),
    begin,
    take_call,
    take_record,
    take_connect,
    .print = print,
    .only_calls = may_matter,
    .only_events = {EVENT_tcp_state, EVENT_tcp_retransmit, EVENT_net_drop},
};
