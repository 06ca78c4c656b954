/* Block I/O: a request that moves data is handed to its driver, and is completed. */
#include "d/providers/stable.h"

#define REQUEST "__request[__raw0]"
#define ARGUMENTS                                                                           \
    {                                                                                       \
        {"bufinfo_t *", "__raw0", REQUEST}, {"devinfo_t *", "__raw0", REQUEST "->q->disk"}, \
        {                                                                                   \
            "fileinfo_t *", "__raw0", "__dentry_of[__inode_of[" REQUEST "]]"                \
        }                                                                                   \
    }

const struct d_stable_probe d_io_probes[] = {
    {"start", "block_rq_issue", "__moves_data[" REQUEST "]", ARGUMENTS},
    {"done", "block_rq_complete", "__moves_data[" REQUEST "] && (uint32_t)__raw2 >= " REQUEST "->__data_len",
     ARGUMENTS},
    {NULL},
};
