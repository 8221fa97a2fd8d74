; A deopt value whose slot counts from the base pointer, across a call of CONVENTION.
declare void @read_deopt_value()

define i64 @run() #0 gc "statepoint-example" {
  %aligned = alloca i8, align 128
  %n = call i64 @opaque(i64 24)
  %memory = alloca i8, i64 %n
  call void @escape(ptr %aligned)
  call void @escape(ptr %memory)
  call CONVENTION void @read_deopt_value() [ "deopt"(i64 %n) ]
  ret i64 0
}
