/* Process ids, when dtrace runs in a container: as dtrace sees them, and 0 for a process that it cannot see. */
int __pid_level;
struct pid_namespace *__pid_namespace;

inline pid_t __pid_number[struct pid *p] =
    p != NULL && p->level >= __pid_level && p->numbers[__pid_level].ns == __pid_namespace ? p->numbers[__pid_level].nr : 0;
inline pid_t __pid_of[struct task_struct *t] = __pid_number[t->group_leader->thread_pid];
inline pid_t __tid_of[struct task_struct *t] = __pid_number[t->thread_pid];
inline pid_t pid = __pid_of[curthread];
inline pid_t tid = __tid_of[curthread];
inline int __progenyof[pid_t p] = __descends_from(p, __pid_level, (uintptr_t)__pid_namespace);
