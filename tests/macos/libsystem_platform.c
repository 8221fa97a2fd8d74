#include <signal.h>

void (*handlers[NSIG])(int);

/* Its unwind data is a plain function's. */
void _sigtramp(int number)
{
    handlers[number](number);
    __asm__ volatile("");
}
