/* dyld's frames. Its `start` has a return address of 0, which on arm64 it signs. */

void *host_guest_next_constructor(void);
void host_exit(int status);

#ifdef __x86_64__
__asm__(".globl _enter\n_enter: and $-16, %rsp\npush $0\njmp _start");
#else
__asm__(".globl _enter\n.p2align 2\n_enter: mov x30, xzr\nhint #27 /* pacibsp */\nb _start");
#endif

void run_constructors(void);
void run_constructors(void)
{
    for (void (*constructor)(void); (constructor = host_guest_next_constructor());)
        constructor();
}

__attribute__((used)) static void start(int (*program)(int, char **), int argc, char **argv)
{
    run_constructors();
    host_exit(program(argc, argv));
    __builtin_trap();
}
