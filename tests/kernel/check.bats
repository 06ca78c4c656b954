# ktrace --check.
load ../helpers

@test "ktrace --check tells what this kernel can do, and for each gap the loss and the remedy" {
    run -0 ktrace --check
    for feature in capabilities 'no lockdown' BTF tracepoints ptrace; do grep -E "^$feature +yes" <<<"$output"; done
    gaps=$(grep -cE '^.{16}no: .' <<<"$output" || true)
    [[ $(grep -cE '^ +(lost|remedy): .' <<<"$output" || true) == $((2 * gaps)) ]]
    [[ $output != *'Unknown error'* ]]
    case ${GUEST:-} in
    6.1-x86_64) [[ $(grep -E '^.{16}no: ' <<<"$output" | cut -c1-15 | xargs) == multi-attach ]] ;;
    6.1-aarch64) [[ $(grep -E '^.{16}no: ' <<<"$output" | cut -c1-15 | xargs) == "fentry multi-attach" ]] ;;
    6.12-x86_64) ((gaps == 0)) ;;
    esac
}

@test "ktrace --check tells a user without privilege what to do" {
    cp "$BUILD/ktrace" .
    run -1 as_nobody ./ktrace --check
    [[ $output == *"capabilities    no: "*"remedy: run as root, or with CAP_BPF and CAP_PERFMON"* ]]
    [[ $output == *"tracepoints     unknown"* ]]
}
