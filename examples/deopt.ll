; The bytecode of deopt.c, as a compiler would emit it on the guess that n fits in 16 bits.

declare i64 @deoptimize()

define i64 @compiled(ptr addrspace(1) %box, i64 %n) uwtable gc "statepoint-example" {
entry:
  %short = trunc i64 %n to i16
  %widened = sext i16 %short to i64
  %fits = icmp eq i64 %widened, %n
  br i1 %fits, label %fast, label %guard_failed

fast:
  %narrow = sext i16 %short to i32
  %narrow_product = mul i32 %narrow, 1000
  %product = sext i32 %narrow_product to i64
  %sum = add i64 5000000000, %product
  %content = load i64, ptr addrspace(1) %box
  %result = add i64 %sum, %content
  ret i64 %result

guard_failed:
  ; The interpreter's state just before its multiplication. LLVM gives the list no meaning: it is
  ; the pc, the locals and the operand stack only because deopt.c reads it so.
  ; This is a plain call, and not llvm.experimental.deoptimize, so that the runtime may return.
  %interpreted = call i64 @deoptimize()
      [ "deopt"(i64 3,
                ptr addrspace(1) %box, i64 %n,
                i64 5000000000, i64 %n, i64 1000) ]
  ret i64 %interpreted
}
