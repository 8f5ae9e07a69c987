/* Puts off Ctrl-C, SIGTERM, a hang-up and a closed pipe while a change lacks its file. */
#pragma once

/* Holds nest. One that is never released lasts until interrupts_end. */
void interrupts_hold(void);
/* These end the process by the signal that was put off, if there was one. */
void interrupts_release(void);
void interrupts_end(void);
