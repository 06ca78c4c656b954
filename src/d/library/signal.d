/*
 * A signal that simply kills is turned into a SIGKILL without details for every thread, which is also how threads are
 * ended when another exits or execs. So the clauses in library.c keep the real one from when it is sent, and the first
 * thread to go takes it. The kernel holds the process's signal lock at both tracepoints.
 */

/* This is laid out as the kernel's siginfo is. */
struct __signal {
    int number, error, code, padding;
    pid_t sender;
    uid_t user;
    uint64_t rest[3];
};
struct __signal __fatal_signals[struct signal_struct *];
this struct __signal __fatal;

/* In place of a pointer to the details, 0 means that the current process is the sender, and 1 the kernel. */
inline int __has_details = (uint64_t)__raw1 > 1;

/* At signal_generate. Results 0 and 4 say that it was queued, and flag 4 that the process is ending. */
inline int __is_fatal[struct signal_struct *s] =
    ((int)__raw4 == 0 || (int)__raw4 == 4) && s->flags & 4 && s->group_exit_code == (int)__raw0;
inline pid_t __pid_as_seen[struct pid *p, struct pid *viewer] =
    p->level >= viewer->level && p->numbers[viewer->level].ns == viewer->numbers[viewer->level].ns ?
    p->numbers[viewer->level].nr : 0;

/* Code 0 is that of kill(), and 0x80 the kernel's own. */
inline int __keep_fatal[struct task_struct *t] =
    (__has_details ? (this->__fatal = *(struct __signal *)__raw1, 0) :
                     (this->__fatal = *(struct __signal *)alloca(sizeof(struct __signal)),
                      this->__fatal.code = __raw1 ? 0x80 : 0, this->__fatal.user = __raw1 ? 0 : uid, 0),
     this->__fatal.number = __raw0,
     this->__fatal.code == 0 ? (this->__fatal.sender = __pid_as_seen[curthread->group_leader->thread_pid, t->thread_pid]) : 0,
     __fatal_signals[t->signal] = this->__fatal, 0);

/* At signal_deliver. */
inline int __takes_fatal =
    (this->__fatal = __fatal_signals[curthread->signal], this->__fatal.number != 0) &&
    (__fatal_signals[curthread->signal] = 0, this->__fatal.number == curthread->signal->group_exit_code);
inline int64_t __copy_of_fatal[struct __signal *room] = (*room = this->__fatal, (int64_t)room);
