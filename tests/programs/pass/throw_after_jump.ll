; An exception comes from a callee whose tail call has moved the stack pointer.
; RESULT: 42
; NOT: windows riscv64: LLVM cannot make the jump there
; SHOWS: run
; ONLY: 16 17 18 19
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

define tailcc void @many(i64 %a0, i64 %a1, i64 %a2, i64 %a3, i64 %a4, i64 %a5, i64 %a6, i64 %a7, i64 %a8, i64 %a9, i64 %a10) #0 gc "stackmap" {
  call void @collect_and_throw(i64 %a10)
  call i64 @opaque(i64 %a9)
  ret void
}

define tailcc void @grows(i64 %n) #0 gc "stackmap" {
  musttail call tailcc void @many(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n)
  ret void
}

define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %box = call %gc @box(i64 42)
  invoke tailcc void @grows(i64 1) to label %fine unwind label %caught
fine:
  ret i64 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %pad, 0
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  %n = load i64, %gc %box
  ret i64 %n
}
