/* The kernel side of the process recorder. Each file in hooks/ has one subject. */
#include "record/hooks/attach.bpf.h"
#include "record/hooks/life.bpf.h"
#include "record/hooks/scheduling.bpf.h"
#include "record/hooks/syscalls.bpf.h"
#include "record/hooks/uring.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
