/* Processes, threads and signals. */
#include "d/providers/stable.h"

#define IS_EXEC(number) "(__is_execve[" number "] || __is_execveat[" number "])"
#define EXEC_PATH "__is_execve[__raw1] ? __first_argument : __second_argument"
#define WAS_PUT_OFF "(this->__exec_path = self->__put_off) != 0 && (self->__put_off = 0, 1)"
#define PATH_AT(raw)                                                                                   \
    {                                                                                                  \
        {                                                                                              \
            "string", raw, "this->__exec_name != NULL ? stringof(this->__exec_name) : copyinstr(arg0)" \
        }                                                                                              \
    }
#define SIGNAL_ARGUMENTS                               \
    {                                                  \
        D_THREAD_AT("__raw2"), D_PROCESS_AT("__raw2"), \
        {                                              \
            "int", "(int)__raw0"                       \
        }                                              \
    }
#define IS_NEW_THREAD "__raw1 == 0 && __is_fork[__returning_call]"

const struct d_stable_probe d_proc_probes[] = {
    {"create", "sched_process_fork", "__task[__raw1]->pid == __task[__raw1]->tgid", {D_PROCESS_AT("__raw1")}},
    {"lwp-create", "sched_process_fork", NULL, {D_THREAD_AT("__raw1"), D_PROCESS_AT("__raw1")}},
    /*
     * A path whose page is not in memory cannot be read at the call. The probe then waits until the kernel has read it:
     * for the last moment of the old program, or for the call's failure.
     */
    {"exec", "sched_prepare_exec", WAS_PUT_OFF, PATH_AT("this->__exec_path")},
    {"exec", "begin_new_exec", WAS_PUT_OFF, PATH_AT("this->__exec_path"), D_AT_FUNCTION, .is_fallback = true},
    {"exec", "sched_process_exec", WAS_PUT_OFF " && (this->__exec_name = ((struct linux_binprm *)__raw2)->filename)",
     PATH_AT("this->__exec_path"), .is_fallback = true},
    {"exec", "sys_exit", IS_EXEC("__returning_call") " && " WAS_PUT_OFF, PATH_AT("this->__exec_path")},
    {"exec", "sys_enter", IS_EXEC("__raw1") " && (__is_readable(" EXEC_PATH ") || !(self->__put_off = " EXEC_PATH "))",
     PATH_AT(EXEC_PATH)},
    {"exec-success", "sched_process_exec", .is_late = true},
    {"exec-failure", "sys_exit", "__raw1 < 0 && " IS_EXEC("__returning_call"), {{"int", "-__raw1"}}, .is_late = true},
    /* Newer kernels say which thread is the last. On older ones, two that end at once can both seem to be. */
    {"exit",
     "sched_process_exit",
     "__raw_count > 1 ? (char)__raw1 : curthread->signal->live.counter == 0",
     {{"int", "__exit_reason"}}},
    {"lwp-exit", "sched_process_exit"},
    /* The last raw value says what became of the signal; 1 is that it was ignored. */
    {"signal-send", "signal_generate", "(int)__raw4 != 1", SIGNAL_ARGUMENTS},
    {"signal-discard", "signal_generate", "(int)__raw4 == 1", SIGNAL_ARGUMENTS},
    {"signal-handle",
     "signal_deliver",
     "__has_details || __takes_fatal",
     {{"int", "__has_details ? (int)__raw0 : this->__fatal.number"},
      {"struct kernel_siginfo *", "__has_details ? __raw1 : __copy_of_fatal[alloca(sizeof(struct __signal))]"},
      {"uintptr_t", "((struct k_sigaction *)__raw2)->sa.sa_handler"}}},
    {"signal-clear", "sys_exit", "__raw1 > 0 && __is_signal_wait[__returning_call]", {{"int", "__raw1"}}},
#ifdef __x86_64__
    {"start", "sys_exit", IS_NEW_THREAD " && __host_pid == __host_tid"},
    {"lwp-start", "sys_exit", IS_NEW_THREAD},
#else
    /* Here a new thread does not return through the system call tracepoint. */
    {"start", "schedule_tail", "curthread->mm != NULL && __host_pid == __host_tid", .source = D_AT_FUNCTION},
    {"lwp-start", "schedule_tail", "curthread->mm != NULL", .source = D_AT_FUNCTION},
#endif
    {NULL},
};
