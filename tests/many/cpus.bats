# Runs in the one guest that has 16 processors.
load ../helpers
load ../ktrace
load ../lkst
load ../together

@test "16 CPUs are all recorded, also those that were offline at the start" {
    [[ $(nproc) == 16 ]]
    set_cpu 3 0
    set_cpu 15 0
    start_tracers .
    set_cpu 3 1
    set_cpu 15 1
    for cpu in {0..15}; do work_on "$cpu"; done
    stop_tracers
    counts_are_exact
}
