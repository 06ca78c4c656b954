/* Each line of output is "ok", or names what is wrong. tests/kernel/dtrace.bats counts them. */
#pragma D option quiet

inline string is[int64_t got, int64_t wanted] = got == wanted ? "ok\n" : strjoin("got ", strjoin(lltostr(got), "\n"));
inline string same[string got, string wanted] = got == wanted ? "ok\n" : strjoin("got '", strjoin(got, "'\n"));

typedef struct { char tag; int low : 3; unsigned high : 13; long list[4]; string name; } record_t;
struct pair { int sum; string text; };
union both { uint32_t word; uint8_t bytes[4]; };
enum { RED, GREEN = 5, BLUE };
translator struct pair <int n> { sum = n + n; text = lltostr(n); };
record_t one, table[string];
union both mixed;
struct pair pair;
self string kept;

BEGIN { /* Types and variables. */
    one.low = 7; one.high = 8191; i = 2; one.list[i] = 9; one.name = "first";
    table["a"] = one; table["a"].list[i]++; table["b"].high += 3;
    mixed.word = 0x01020304; pair = xlate <struct pair> (21); pointer = &one.list[0]; pointer[3] = 4;
    trace(is[one.low, -1]); trace(is[one.high, 8191]); trace(is[table["a"].list[2], 10]); trace(is[table["b"].high, 3]);
    trace(same[table["a"].name, "first"]); trace(is[mixed.bytes[0], 4]); trace(is[BLUE, 6]); trace(is[pair.sum, 42]);
    trace(same[pair.text, "21"]); trace(is[one.list[3], 4]); trace(is[offsetof(record_t, list), 8]);
    trace(is[self->kept == NULL, 1]); self->kept = "x"; trace(same[self->kept, "x"]);
    self->kept = 0; trace(is[self->kept == NULL, 1]); this->n = 3;
}

BEGIN /this->n == 3/ {
    if (this->n > 5) trace("wrong\n"); else if (this->n > 2) { trace("ok\n"); } else trace("wrong\n");
    this->n ? printf("ok\n") : 1;
}

BEGIN { /* Strings. */
    trace(is[strlen("héllo"), 6]); trace(same[substr("abcdef", -4, 2), "cd"]); trace(is[rindex("abab", "ab"), 2]);
    trace(same[strchr("a=b=c", '='), "=b=c"]); trace(same[strrchr("a=b=c", '='), "=c"]);
    trace(is[strstr("abc", "x") == NULL, 1]); trace(same[toupper("a-z"), "A-Z"]); trace(same[tolower("A@Z"), "a@z"]);
    trace(same[strtok(",a,,b", ","), "a"]); trace(same[strtok(NULL, ","), "b"]); trace(is[strtok(NULL, ",") == NULL, 1]);
    trace(same[lltostr(255, 16), "0xff"]); trace(is[strtoll(" -42x"), -42]); trace(is[strtoll("0xfF", 16), 255]);
    trace(same[basename("/a/b//"), "b"]); trace(same[dirname("/a/b//"), "/a"]);
    trace(same[cleanpath("/a/./b/../../..//c/"), "/c"]); trace(same[shellquote("it's $x"), "'it'\\''s $x'"]);
}

BEGIN {
    text = "{\"a\": {\"x\": \"}\\\"\", \"b\": [1, {\"c\": true}, \"z\"]}, \"n\": -5}";
    trace(same[json(text, "a.b[1].c"), "true"]); trace(same[json(text, "a.b[2]"), "z"]); trace(same[json(text, "n"), "-5"]);
    trace(same[json(text, "a.b[1]"), "{\"c\": true}"]); trace(is[json(text, "b") == NULL, 1]);
}

BEGIN { /* Memory and addresses. */
    this->bytes = (uint8_t *)alloca(16); bcopy("\x7f", this->bytes + 12, 1); this->bytes[15] = 1;
    trace(same[inet_ntoa(this->bytes + 12), "127.0.0.1"]); this->bytes[0] = 0xfe; this->bytes[1] = 0x80;
    trace(same[inet_ntop(AF_INET6, this->bytes), "fe80::7f00:1"]); trace(same[inet_ntoa6(this->bytes), "fe80::7f00:1"]);
    trace(same[link_ntop(ARPHRD_ETHER, this->bytes), "fe:80:00:00:00:00"]);
    trace(is[htonl(0x01020304), 0x04030201]); trace(is[getmajor(8 << 20 | 3), 8]);
    trace(is[rw_write_held(alloca(8)), 0]); trace(is[mutex_owned(alloca(64)), 0]); trace(is[rand() >= 0, 1]);
}

BEGIN { /* The process. */
    trace(is[pid, $pid]); trace(is[ppid, $ppid]); trace(is[curpsinfo->pr_pgid, $pgid]); trace(is[curlwpsinfo->pr_lwpid, tid]);
    trace(same[curthread->comm, execname]); trace(is[progenyof($ppid), 1]); trace(is[progenyof(0x7ffffff), 0]);
    trace(same[cwd, $$1]); trace(same[cgroup, $$2]); trace(same[fds[99].fi_name, "<none>"]);
    trace(is[index(curpsinfo->pr_psargs, "language.d") > 0, 1]); trace(is[ENOENT + SIGKILL, 11]);
    trace(is[walltimestamp / 1000000000 >= $3, 1]);
    exit(0);
}
