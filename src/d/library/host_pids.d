/* Process ids, when dtrace runs in the first pid namespace. */
inline pid_t pid = __host_pid;
inline pid_t tid = __host_tid;
inline pid_t __pid_number[struct pid *p] = p != NULL ? p->numbers[0].nr : 0;
inline pid_t __pid_of[struct task_struct *t] = t->tgid;
inline pid_t __tid_of[struct task_struct *t] = t->pid;
inline int __progenyof[pid_t p] = __descends_from(p, 0, 0);
