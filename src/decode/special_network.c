/* Socket addresses, ancillary data, socket options and interface requests. */
#include <arpa/inet.h>

#include "decode/making.h"
#include "decode/socket.h"

static void add_port(const struct value_maker *maker, struct value *address, const char *name, struct span span)
{
    u16 port = __builtin_bswap16((u16)span_number(maker, span, 2, &type_u16));

    value_add(address, name, value_wrap(make_number(maker, &type_u16, port), "htons(", ")"));
}

static struct value *make_ip_address(const struct value_maker *maker, int family, const char *bytes)
{
    char *text = arena_new(maker->arena, INET6_ADDRSTRLEN);
    u32 aligned[4];

    inet_ntop(family, memcpy(aligned, bytes, family == AF_INET ? 4 : 16), text, INET6_ADDRSTRLEN);
    return make_string(maker, (struct span){text, INET6_ADDRSTRLEN});
}

static void add_inet6(const struct value_maker *maker, struct value *address, struct span span)
{
    u32 flow = __builtin_bswap32((u32)span_number(maker, span, 4, &type_uint));
    struct value *text = make_ip_address(maker, AF_INET6, span.bytes + 8);

    add_port(maker, address, "sin6_port", span);
    value_add(address, "sin6_flowinfo", value_wrap(make_number(maker, &type_uint, flow), "htonl(", ")"));
    value_add(address, "sin6_addr", value_wrap(text, "inet_pton(AF_INET6, ", ", &sin6_addr)"))->flags |= VALUE_BARE;
    if (span.length >= 28)
        value_add_number(maker, address, "sin6_scope_id", &type_uint, span, 24);
}

static struct value *make_unix_path(const struct value_maker *maker, struct span path)
{
    if (*path.bytes)
        return make_string(maker, path);
    if (maker->style == STYLE_COMPLETE)
        return make_text(maker, path, VALUE_WHOLE);
    return value_wrap(make_text(maker, span_from(path, 1), VALUE_WHOLE), "@", NULL);
}

static void add_netlink(const struct value_maker *maker, struct value *address, struct span span)
{
    u64 groups = span_number(maker, span, 8, &type_uint);

    value_add_number(maker, address, "nl_pid", &type_uint, span, 4);
    value_add(address, "nl_groups",
              maker->style == STYLE_COMPLETE ? make_number(maker, &type_hex32, groups)
                                             : make_word(maker, arena_format(maker->arena, "%#08llx", groups)));
}

static void add_packet(const struct value_maker *maker, struct value *address, struct span span)
{
    add_port(maker, address, "sll_protocol", span);
    value_add_number(maker, address, "sll_ifindex", &type_int, span, 4);
    value_add_number(maker, address, "sll_hatype", &type_hardware_type, span, 8);
    value_add_number(maker, address, "sll_pkttype", &type_u8, span, 10);
    u64 length = value_add_number(maker, address, "sll_halen", &type_u8, span, 11)->number;
    value_add(address, "sll_addr", make_array(maker, &type_hex8, span_part(span, 12, length)));
}

struct value *make_sockaddr(const struct value_maker *maker, struct span span)
{
    struct value *address = make_value(maker, VALUE_STRUCTURE, 0);
    int family = socket_family(span.bytes, span.length);

    value_add_number(maker, address, "sa_family", &type_address_family16, span, 0);
    if (span.length <= 2)
        return address;
    if (family == ABI_AF_UNIX) {
        value_add(address, "sun_path", make_unix_path(maker, span_from(span, 2)));
    } else if (family == ABI_AF_INET && span.length >= 8) {
        add_port(maker, address, "sin_port", span);
        value_add(address, "sin_addr", value_wrap(make_ip_address(maker, AF_INET, span.bytes + 4), "inet_addr(", ")"));
    } else if (family == ABI_AF_INET6 && span.length >= 24) {
        add_inet6(maker, address, span);
    } else if (family == ABI_AF_NETLINK && span.length >= 12) {
        add_netlink(maker, address, span);
    } else if (family == ABI_AF_PACKET && span.length >= 12) {
        add_packet(maker, address, span);
    } else if (family == ABI_AF_VSOCK && span.length >= 12) {
        value_add_number(maker, address, "svm_cid", &type_hex32, span, 8);
        value_add_number(maker, address, "svm_port", &type_hex32, span, 4);
    } else {
        value_add(address, "sa_data", make_text(maker, span_from(span, 2), VALUE_WHOLE));
    }
    return address;
}

const struct abi_type *socket_option_type(u64 level)
{
    static const struct {
        u32 level;
        const struct abi_type *type;
    } levels[] = {
        {ABI_SOL_SOCKET, &type_generic_option}, {ABI_IPPROTO_IP, &type_ip_option},
        {ABI_IPPROTO_IPV6, &type_ipv6_option},  {ABI_IPPROTO_TCP, &type_tcp_option},
        {ABI_IPPROTO_UDP, &type_udp_option},    {ABI_SOL_NETLINK, &type_netlink_option},
    };

    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (levels[i].level == level)
            return levels[i].type;
    return &type_socket_option;
}

static struct value *make_control_data(const struct value_maker *maker, const struct control_message *message)
{
    struct span data = {message->data, message->length};

    if (message->level == ABI_SOL_SOCKET && message->type == ABI_SCM_RIGHTS)
        return make_array(maker, &type_fd, data);
    if (message->level == ABI_SOL_SOCKET && message->type == ABI_SCM_CREDENTIALS)
        return make_typed(maker, &type_ucred, data);
    return data.length == sizeof(s32) ? make_array(maker, &type_int, data) : make_text(maker, data, VALUE_BINARY);
}

struct value *make_control(const struct value_maker *maker, struct span span)
{
    struct value *array = make_value(maker, VALUE_ARRAY, 0);
    struct control_message message;

    for (size_t offset = 0; socket_next_control(maker->abi, span.bytes, span.length, &offset, &message);) {
        struct value *header = value_add(array, NULL, make_value(maker, VALUE_STRUCTURE, 0));
        const struct abi_type *type =
            message.level == ABI_SOL_SOCKET ? &type_control_type : socket_option_type((u32)message.level);

        value_add(header, "cmsg_len", make_number(maker, &type_ulong, message.stated_length));
        value_add(header, "cmsg_level", make_number(maker, &type_socket_level, (u32)message.level));
        value_add(header, "cmsg_type", make_number(maker, type, (u32)message.type));
        if (message.length)
            value_add(header, "cmsg_data", make_control_data(maker, &message));
    }
    return array;
}

struct value *make_option_value(const struct value_maker *maker, struct span span)
{
    static const struct {
        const char *option;
        const struct abi_type *type;
    } options[] = {
        {"SO_LINGER", &type_linger},
        {"SO_PEERCRED", &type_ucred},
        {"SO_ATTACH_FILTER", &type_sock_fprog},

        {"SO_RCVTIMEO_OLD", &type_timeval},
        {"SO_SNDTIMEO_OLD", &type_timeval},
        {"SO_RCVTIMEO_NEW", &type_timespec64},
        {"SO_SNDTIMEO_NEW", &type_timespec64},
    };
    const struct call *call = maker->call;
    const char *name = call_has_arguments(call) ? abi_constant_name(socket_option_type(call_argument(call, 1)),
                                                                    maker->abi, call_argument(call, 2))
                                                : NULL;
    const struct abi_type *type = span.length == sizeof(s32) ? &type_int : &type_bytes;

    for (size_t i = 0; name && i < COUNT_OF(options); i++) {
        bool is_time = strstr(name, "TIMEO"); /* which strace leaves as bytes */

        if (strcmp(name, options[i].option) == 0 && span.length >= abi_type_size(options[i].type, maker->abi) &&
            (!is_time || maker->style == STYLE_COMPLETE))
            type = options[i].type;
    }
    struct value *value = make_typed(maker, type, span);
    if (name && strcmp(name, "SO_ERROR") == 0 && type == &type_int && abi_errno_name(value->number))
        return value_wrap(make_word(maker, abi_errno_name(value->number)), "[", "]");
    return value;
}

static struct value *make_hardware_address(const struct value_maker *maker, struct span span)
{
    struct value *address = make_value(maker, VALUE_STRUCTURE, 0);
    const u8 *at = (const u8 *)span.bytes + 2;

    value_add_number(maker, address, "sa_family", &type_hardware_type, span, 0);
    if (span.length >= 8)
        value_add(address, "sa_data",
                  make_word(maker, arena_format(maker->arena, "%02x:%02x:%02x:%02x:%02x:%02x", at[0], at[1], at[2],
                                                at[3], at[4], at[5])));
    return address;
}

/* The request says which member of the union is meant. */
struct value *make_ifreq(const struct value_maker *maker, struct span span)
{
    static const struct {
        const char *request; /* after SIOCGIF or SIOCSIF */
        const char *member;
        const struct abi_type *type;
    } members[] = {
        {"NAME", "ifr_ifindex", &type_int},
        {"INDEX", "ifr_ifindex", &type_int},
        {"FLAGS", "ifr_flags", &type_interface_flags},
        {"ADDR", "ifr_addr", &type_sockaddr},
        {"DSTADDR", "ifr_dstaddr", &type_sockaddr},
        {"BRDADDR", "ifr_broadaddr", &type_sockaddr},
        {"NETMASK", "ifr_netmask", &type_sockaddr},
        {"METRIC", "ifr_metric", &type_int},
        {"MTU", "ifr_mtu", &type_int},
        {"TXQLEN", "ifr_qlen", &type_int},
        {"HWADDR", "ifr_hwaddr", NULL},
    };
    const size_t name_size = 16, union_size = 16, prefix = strlen("SIOCGIF");
    struct value *request = make_value(maker, VALUE_STRUCTURE, 0);
    struct span rest = span_part(span, name_size, union_size);
    const char *name = call_has_arguments(maker->call)
                           ? abi_constant_name(&type_ioctl_request, maker->abi, call_argument(maker->call, 1))
                           : NULL;

    value_add(request, "ifr_name", make_string(maker, span_part(span, 0, name_size)));
    for (size_t i = 0; name && strlen(name) > prefix && i < COUNT_OF(members); i++)
        if (strcmp(name + prefix, members[i].request) == 0)
            value_add(request, members[i].member,
                      members[i].type ? make_typed(maker, members[i].type, rest) : make_hardware_address(maker, rest));
    return request;
}
