; Stands before every program here. The toolchain adds attributes #0, for managed functions.
%gc = type ptr addrspace(1)

; collector.h
declare %gc @box(i64)
declare %gc @gc_alloc(i64, i64)
declare void @gc_collect()

; bridges.h
declare void @escape(ptr)
declare i64 @opaque(i64)
declare i64 @through_c(ptr, %gc, i64)
declare i64 @through_saving_c(ptr, %gc, i64)
declare i64 @through_realigned_c(ptr, %gc, i64)
declare i64 @through_qsort(ptr, %gc, i64)
declare i64 @through_raise(ptr, %gc, i64)
declare i64 @through_alternate_stack(ptr, %gc, i64)
declare i64 @through_fault(ptr, %gc, i64)
declare i64 @through_scope(ptr, %gc, i64)
declare i64 @through_setjmp(ptr, %gc, i64)
declare void @leave_by_longjmp(i64) noreturn

; exceptions.cc
declare i64 @through_catch(ptr, %gc, i64)
declare void @collect_and_throw(i64)
declare i32 @__gxx_personality_v0(...)

declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare %gc @llvm.experimental.gc.relocate.p1(token, i32, i32)
declare i64 @llvm.experimental.gc.result.i64(token)

