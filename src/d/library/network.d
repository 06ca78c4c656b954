/* Packets and connections. Headers are read by their offsets, which no kernel changes. */

enum { TH_FIN = 1, TH_SYN = 2, TH_RST = 4, TH_PUSH = 8, TH_ACK = 16, TH_URG = 32, TH_ECE = 64, TH_CWR = 128 };
enum {
    TCP_STATE_ESTABLISHED = 1, TCP_STATE_SYN_SENT, TCP_STATE_SYN_RECEIVED, TCP_STATE_FIN_WAIT_1, TCP_STATE_FIN_WAIT_2,
    TCP_STATE_TIME_WAIT, TCP_STATE_CLOSED, TCP_STATE_CLOSE_WAIT, TCP_STATE_LAST_ACK, TCP_STATE_LISTEN, TCP_STATE_CLOSING
};
inline string tcp_state_string[int s] =
    s == 1 ? "state-established" : s == 2 ? "state-syn-sent" : s == 3 ? "state-syn-received" :
    s == 4 ? "state-fin-wait-1" : s == 5 ? "state-fin-wait-2" : s == 6 ? "state-time-wait" : s == 7 ? "state-closed" :
    s == 8 ? "state-close-wait" : s == 9 ? "state-last-ack" : s == 10 ? "state-listen" : s == 11 ? "state-closing" :
    "<unknown>";

/* A hook's filter sets these for its packet. */
this uint8_t *__ip, *__transport;
this int __is_ipv6, __is_sent, __protocol;

inline uint16_t __short_at[uint8_t *p] = ntohs(*(uint16_t *)p);
inline uint32_t __long_at[uint8_t *p] = ntohl(*(uint32_t *)p);
inline int __is_ip[struct sk_buff *skb, int sent] =
    (skb->protocol == htons(0x800) || skb->protocol == htons(0x86dd)) &&
    (this->__is_sent = sent,
     this->__is_ipv6 = skb->protocol != htons(0x800),
     this->__ip = sent ? skb->head + skb->network_header : skb->data,
     this->__transport = this->__ip + (this->__is_ipv6 ? 40 : (this->__ip[0] & 15) * 4),
     this->__protocol = this->__is_ipv6 ? this->__ip[6] : __short_at[this->__ip + 6] & 0x1fff ? -1 : this->__ip[9],
     this->__ip[0] >> 4 == (this->__is_ipv6 ? 6 : 4));
inline int __sends_ip = __is_ip[(struct sk_buff *)__raw0, 1];
inline int __receives_ip = __is_ip[(struct sk_buff *)__raw0, 0];

inline string __packet_address[int source] =
    this->__is_ipv6 ? inet_ntoa6(this->__ip + (source ? 8 : 24)) : inet_ntoa(this->__ip + (source ? 12 : 16));
inline uint16_t __packet_port[int source] = __short_at[this->__transport + (source ? 0 : 2)];

/* From the buffer, as a large segment's own header may say 0. */
inline uint32_t __payload_length[struct sk_buff *skb] =
    __short_at[this->__ip + (this->__is_ipv6 ? 4 : 2)] == 0 ? skb->len - (this->__transport - skb->data) :
    this->__is_ipv6 ? __short_at[this->__ip + 4] : __short_at[this->__ip + 2] - (this->__transport - this->__ip);

inline string __socket_address[struct sock_common *s, int local] =
    s->skc_family == AF_INET ? inet_ntoa(local ? &s->skc_rcv_saddr : &s->skc_daddr) :
                               __either(inet_ntoa6(local ? &s->skc_v6_rcv_saddr : &s->skc_v6_daddr), "<unknown>");
inline int __is_tcp_change[int from, int to] =
    ((struct sock *)__raw0)->sk_protocol == IPPROTO_TCP && (from == 0 || (int)__raw1 == from) && (to == 0 || (int)__raw2 == to);

typedef struct pktinfo { uintptr_t pkt_addr; } pktinfo_t;
typedef struct csinfo { uintptr_t cs_addr; uint64_t cs_cid; } csinfo_t;
typedef struct ipinfo { uint8_t ip_ver; uint32_t ip_plength; string ip_saddr, ip_daddr; } ipinfo_t;
typedef struct ifinfo { string if_name; int8_t if_local; uintptr_t if_addr; } ifinfo_t;
typedef struct ipv4info {
    uint8_t ipv4_ver, ipv4_ihl, ipv4_tos, ipv4_flags, ipv4_ttl, ipv4_protocol;
    uint16_t ipv4_length, ipv4_ident, ipv4_offset, ipv4_checksum;
    string ipv4_saddr, ipv4_daddr;
} ipv4info_t;
typedef struct ipv6info {
    uint8_t ipv6_ver, ipv6_tclass, ipv6_nexthdr, ipv6_hlim;
    uint32_t ipv6_flow;
    uint16_t ipv6_plen;
    string ipv6_saddr, ipv6_daddr;
} ipv6info_t;
typedef struct tcpsinfo {
    uintptr_t tcps_addr;
    int tcps_local;
    uint16_t tcps_lport, tcps_rport;
    string tcps_laddr, tcps_raddr;
    int tcps_state;
    uint32_t tcps_suna, tcps_snxt, tcps_rnxt, tcps_swnd, tcps_rwnd, tcps_cwnd, tcps_mss;
} tcpsinfo_t;
typedef struct tcplsinfo { int tcps_state; } tcplsinfo_t;
typedef struct tcpinfo {
    uint16_t tcp_sport, tcp_dport;
    uint32_t tcp_seq, tcp_ack;
    uint8_t tcp_offset, tcp_flags;
    uint16_t tcp_window, tcp_checksum, tcp_urgent;
} tcpinfo_t;
typedef struct udpsinfo { uintptr_t udps_addr; uint16_t udps_lport, udps_rport; string udps_laddr, udps_raddr; } udpsinfo_t;
typedef struct udpinfo { uint16_t udp_sport, udp_dport, udp_length, udp_checksum; } udpinfo_t;

/* A member that a probe cannot know has no translation, so using it is an error and never a wrong value. */
translator pktinfo_t <struct sk_buff *skb> { pkt_addr = (uintptr_t)skb; };
translator csinfo_t <struct sock *s> { cs_addr = (uintptr_t)s; cs_cid = (uintptr_t)s; };
translator tcplsinfo_t <int state> { tcps_state = state; };

translator ipinfo_t <struct sk_buff *skb> {
    ip_ver = this->__is_ipv6 ? 6 : 4;
    ip_plength = __payload_length[skb];
    ip_saddr = __packet_address[1];
    ip_daddr = __packet_address[0];
};

/* For a change of state: the addresses of the packet that asks for it, or answers. */
translator ipinfo_t <struct sock *s> {
    ip_ver = s->__sk_common.skc_family == AF_INET ? 4 : 6;
    ip_saddr = __socket_address[&s->__sk_common, (int)__raw2 == TCP_STATE_SYN_SENT];
    ip_daddr = __socket_address[&s->__sk_common, (int)__raw2 != TCP_STATE_SYN_SENT];
};

translator tcpinfo_t <struct sock *s> {
    tcp_sport = (int)__raw2 == TCP_STATE_SYN_SENT ? ntohs(((struct inet_sock *)s)->inet_sport) : ntohs(s->__sk_common.skc_dport);
    tcp_dport = (int)__raw2 == TCP_STATE_SYN_SENT ? ntohs(s->__sk_common.skc_dport) : ntohs(((struct inet_sock *)s)->inet_sport);
};

translator ifinfo_t <struct net_device *device> {
    if_name = device->name;
    if_local = (device->flags & 8) != 0;
    if_addr = (uintptr_t)device;
};

/* Of the other version's header, every number is 0 and every string is empty. */
inline uint8_t *__header[int ipv6] = this->__is_ipv6 == ipv6 ? this->__ip : (uint8_t *)alloca(40);

translator ipv4info_t <struct sk_buff *skb> {
    ipv4_ver = __header[0][0] >> 4;
    ipv4_ihl = (__header[0][0] & 15) * 4;
    ipv4_tos = __header[0][1];
    ipv4_length = __short_at[__header[0] + 2];
    ipv4_ident = __short_at[__header[0] + 4];
    ipv4_flags = __header[0][6] >> 5;
    ipv4_offset = __short_at[__header[0] + 6] & 0x1fff;
    ipv4_ttl = __header[0][8];
    ipv4_protocol = __header[0][9];
    ipv4_checksum = __short_at[__header[0] + 10];
    ipv4_saddr = this->__is_ipv6 ? "" : __packet_address[1];
    ipv4_daddr = this->__is_ipv6 ? "" : __packet_address[0];
};

translator ipv6info_t <struct sk_buff *skb> {
    ipv6_ver = __header[1][0] >> 4;
    ipv6_tclass = __long_at[__header[1]] >> 20;
    ipv6_flow = __long_at[__header[1]] & 0xfffff;
    ipv6_plen = __short_at[__header[1] + 4];
    ipv6_nexthdr = __header[1][6];
    ipv6_hlim = __header[1][7];
    ipv6_saddr = this->__is_ipv6 ? __packet_address[1] : "";
    ipv6_daddr = this->__is_ipv6 ? __packet_address[0] : "";
};

translator tcpsinfo_t <struct sock *s> {
    tcps_addr = (uintptr_t)s;
    tcps_local = __socket_address[&s->__sk_common, 1] == __socket_address[&s->__sk_common, 0];
    tcps_lport = ntohs(((struct inet_sock *)s)->inet_sport);
    tcps_rport = ntohs(s->__sk_common.skc_dport);
    tcps_laddr = __socket_address[&s->__sk_common, 1];
    tcps_raddr = __socket_address[&s->__sk_common, 0];
    tcps_state = __raw2;
    tcps_suna = ((struct tcp_sock *)s)->snd_una;
    tcps_snxt = ((struct tcp_sock *)s)->snd_nxt;
    tcps_rnxt = ((struct tcp_sock *)s)->rcv_nxt;
    tcps_swnd = ((struct tcp_sock *)s)->snd_wnd;
    tcps_rwnd = ((struct tcp_sock *)s)->rcv_wnd;
    tcps_cwnd = ((struct tcp_sock *)s)->snd_cwnd * ((struct tcp_sock *)s)->mss_cache;
    tcps_mss = ((struct tcp_sock *)s)->mss_cache;
};

translator tcpsinfo_t <struct sk_buff *skb> {
    tcps_addr = (uintptr_t)skb->sk;
    tcps_local = (skb->dev->flags & 8) != 0;
    tcps_lport = __packet_port[this->__is_sent];
    tcps_rport = __packet_port[!this->__is_sent];
    tcps_laddr = __packet_address[this->__is_sent];
    tcps_raddr = __packet_address[!this->__is_sent];
};

translator tcpinfo_t <struct sk_buff *skb> {
    tcp_sport = __packet_port[1];
    tcp_dport = __packet_port[0];
    tcp_seq = __long_at[this->__transport + 4];
    tcp_ack = __long_at[this->__transport + 8];
    tcp_offset = (this->__transport[12] >> 4) * 4;
    tcp_flags = this->__transport[13];
    tcp_window = __short_at[this->__transport + 14];
    tcp_checksum = __short_at[this->__transport + 16];
    tcp_urgent = __short_at[this->__transport + 18];
};

translator udpsinfo_t <struct sk_buff *skb> {
    udps_addr = (uintptr_t)skb->sk;
    udps_lport = __packet_port[this->__is_sent];
    udps_rport = __packet_port[!this->__is_sent];
    udps_laddr = __packet_address[this->__is_sent];
    udps_raddr = __packet_address[!this->__is_sent];
};

translator udpinfo_t <struct sk_buff *skb> {
    udp_sport = __packet_port[1];
    udp_dport = __packet_port[0];
    udp_length = __short_at[this->__transport + 4];
    udp_checksum = __short_at[this->__transport + 6];
};
