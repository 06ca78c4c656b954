# The test runner must not let anything pass that did not.
load ../helpers

# A run inside a run needs none of the outer one's state.
run_tests() {
    env -i PATH=/usr/bin:/bin TEST_TIMEOUT="${1}" "$ROOT/tools/run-tests" "${@:2}" 3>&-
}

@test "a failure, a hang, a file that does not load and a filter that finds nothing each fail the run" {
    mkdir tests
    printf '@test %s\n' 'passes { true; }' 'fails { false; }' 'skips { skip "a reason"; }' >tests/a.bats
    run -1 run_tests 120 tests/a.bats
    [[ $output == "ok   tests/a.bats: passes"*"FAIL tests/a.bats: fails"*"skip tests/a.bats: skips  # a reason" ]]
    printf '@test hangs { sleep 1000; }\n' >tests/b.bats
    run -1 run_tests 2 tests/b.bats
    [[ $output == *FAIL* ]]
    printf 'load missing\n@test never { true; }\n' >tests/c.bats
    run -1 run_tests 120 tests/c.bats
    run -1 run_tests 120 tests/a.bats --filter nothing
    [[ $output == *"no test matches" ]]
}

@test "the sum repeats why a test failed, and why bats did when no test has" {
    mkdir tests
    printf '@test %s\n' 'fails { echo the cause; false; }' 'passes { true; }' >tests/a.bats
    run_tests 120 tests/a.bats >a.log || true
    run -1 "$ROOT/tools/tally" a.log
    [[ $output == "FAIL a: tests/a.bats: fails"*"the cause"$'\n'"1 passed, 1 failed" ]]
    # shellcheck disable=SC2016
    printf '@test %s\n' 'vanishes { kill -KILL $$; }' >tests/b.bats
    run -1 run_tests 120 tests/b.bats
    [[ $output == *"FAIL tests/b.bats: bats ended with status 1 after 1 of 1 tests: bats warning: Executed 0"* ]]
}

@test "a skip counts as a failure unless it has a reason and the test ran elsewhere" {
    printf '%s\n' 'ok   tests/kernel/a.bats: one  # 1 s' 'skip tests/kernel/a.bats: two  # no fentry' >first.log
    printf '%s\n' 'ok   tests/kernel/a.bats: two  # 1 s' >second.log
    printf '%s\n' 'skip tests/kernel/a.bats: one' >third.log
    [[ $("$ROOT/tools/tally" first.log second.log) == "2 passed, 0 failed, 1 skipped" ]]
    [[ $("$ROOT/tools/tally" --partial first.log) == "1 passed, 0 failed, 1 skipped" ]]
    run -1 "$ROOT/tools/tally" first.log
    [[ $output == *"two: skipped everywhere"$'\n'"1 passed, 1 failed" ]]
    run -1 "$ROOT/tools/tally" first.log second.log third.log
    [[ $output == *"skipped without a reason"* ]]
    run -1 "$ROOT/tools/tally" /dev/null
}
