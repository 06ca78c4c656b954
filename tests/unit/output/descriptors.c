#include "script.h"

#include "abi/values.h"

static void begin_in(const char *directory)
{
    begin();
    text(RECORD_FACT, FACT_DIRECTORY, 0, directory, strlen(directory));
    script.display = (struct display){.descriptors = 2, .ids = IDS_NEVER};
}

/* Asks what a descriptor is, with a call whose result tells the questions apart. */
static void ask(s64 fd, s64 question)
{
    CALL(fsync, fd);
    returns(question);
}

static void assert_answer(s64 question, const char *expected)
{
    struct buffer ending = {0};
    const char *all = printed(&format_strace);

    buffer_format(&ending, "= %lld\n", question);
    const char *end = strstr(all, buffer_string(&ending)), *start = end;
    assert_non_null(end);
    while (strncmp(start, "fsync(", 6) != 0)
        start--;
    while (*end != ')')
        end--;
    ending.length = 0;
    buffer_add(&ending, start + 6, end - start - 6);
    ASSERT_BUFFER(&ending, expected);
}

static void forks(u32 child, u32 code)
{
    ADD(fork, RECORD_FORK, FORK_FOLLOWED | code, child, child, child);
}

static void passes(bool sends, s64 socket, s32 fd)
{
    if (sends)
        CALL(sendmsg, socket, 0x10, 0);
    else
        CALL(recvmsg, socket, 0x10, 0);
    blob(BLOB_CONTROL, 1, 0, (s32[]){20, 0, ABI_SOL_SOCKET, ABI_SCM_RIGHTS, fd}, 20);
    returns(1);
}

TEST(names_follow_dup_fork_and_exec)
{
    begin_in("/home/me");
    opens("../me/./a//notes", 0, 3);
    opens("<secret>", ABI_O_CLOEXEC, 4);
    CALL(dup2, 4, 5);
    returns(5);
    CALL(fcntl, 3, ABI_F_SETFD, ABI_FD_CLOEXEC);
    returns(0);
    forks(4243, 0);
    as(4243, 4243);
    ask(3, 101);
    text(RECORD_EXEC, 0, 4243, BYTES("/bin/ls"));
    ask(3, 102);
    ask(4, 103);
    ask(5, 104);
    as(4242, 4242);
    ask(3, 105);
    CALL(close_range, 3, ~0U, 0);
    returns(0);
    ask(5, 106);
    assert_answer(101, "3</home/me/a/notes>");
    assert_answer(102, "3");
    assert_answer(103, "4");
    assert_answer(104, "5</home/me/\\74secret\\76>");
    assert_answer(105, "3</home/me/a/notes>");
    assert_answer(106, "5");
}

TEST(a_number_that_is_reused_before_close_returns_keeps_its_new_name)
{
    begin_in("/");
    opens("old", 0, 3);
    CALL(close, 3);
    task(4242, 4243, "worker");
    opens("new", 0, 3);
    as(4242, 4242);
    returns(0);
    ask(3, 101);
    ASSERT_CONTAINS(strace, "close(3</old>)");
    assert_answer(101, "3</new>");
}

TEST(the_directory_is_shared_or_copied_as_the_fork_says)
{
    begin_in("/a");
    forks(4243, FORK_SHARES_DIRECTORY);
    forks(4244, 0);
    CALL(chdir, 0x10);
    blob(BLOB_PATH, 0, 0, BYTES("../b"));
    returns(0);
    for (u32 child = 4243; child <= 4244; child++) {
        as(child, child);
        opens("f", 0, 3);
        ask(3, child);
    }
    assert_answer(4243, "3</b/f>");
    assert_answer(4244, "3</a/f>");
}

TEST(a_walk_down_and_up_that_refuses_links_keeps_short_names)
{
    const u64 no_follow = 0400000;

    begin_in("/a");
    opens("real", no_follow, 3);
    opens("perhaps-a-link", 0, 4);
    for (s32 fd = 3; fd <= 4; fd++) {
        CALL(openat, fd, 0x10, 0);
        blob(BLOB_PATH, 1, 0, BYTES(".."));
        returns(fd + 2);
        ask(fd + 2, 100 + fd);
    }
    assert_answer(103, "5</a>");
    assert_answer(104, "6</a/perhaps-a-link/..>");
}

TEST(a_passed_descriptor_is_named_whichever_end_returns_first)
{
    begin_in("/");
    CALL(socketpair, ABI_AF_UNIX, ABI_SOCK_STREAM, 0, 0x10);
    blob(BLOB_FD_PAIR, 3, BLOB_AT_EXIT, (s32[]){3, 4}, 8);
    returns(0);
    forks(4243, 0);
    opens("first", 0, 5);
    opens("second", 0, 6);
    passes(true, 3, 5);
    as(4243, 4243);
    passes(false, 4, 8);
    passes(false, 4, 9);
    as(4242, 4242);
    passes(true, 3, 6);
    as(4243, 4243);
    ask(8, 101);
    ask(9, 102);
    assert_answer(101, "8</first>");
    assert_answer(102, "9</second>");
}

TEST(what_an_attach_found_is_named)
{
    begin_in("/");
    text(RECORD_FACT, FACT_DESCRIPTOR, 3, BYTES("socket:[77]"));
    text(RECORD_FACT, FACT_SOCKET, 77, BYTES("TCP:[127.0.0.1:80->127.0.0.1:4000]"));
    ask(3, 101);
    assert_answer(101, "3<TCP:[127.0.0.1:80->127.0.0.1:4000]>");
    script.display.descriptors = 1;
    assert_answer(101, "3<socket:[77]>");
}

TEST(no_name_outlives_a_gap_or_a_filter)
{
    begin_in("/");
    opens("old", 0, 3);
    lose_one();
    ask(3, 101);
    assert_answer(101, "3");

    begin_with(BYTES("filter=openat,fsync\0"));
    script.display.descriptors = 1;
    opens("/old", 0, 3);
    ask(3, 101);
    assert_answer(101, "3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_follow_dup_fork_and_exec),
        cmocka_unit_test(a_number_that_is_reused_before_close_returns_keeps_its_new_name),
        cmocka_unit_test(the_directory_is_shared_or_copied_as_the_fork_says),
        cmocka_unit_test(a_walk_down_and_up_that_refuses_links_keeps_short_names),
        cmocka_unit_test(a_passed_descriptor_is_named_whichever_end_returns_first),
        cmocka_unit_test(what_an_attach_found_is_named),
        cmocka_unit_test(no_name_outlives_a_gap_or_a_filter),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
