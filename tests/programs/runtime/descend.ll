; `depth` roots, in frames that follow no short cycle, and then a collection.
declare %gc @box_in_place(i64) "gc-leaf-function"

define i64 @descend(i64 %depth) #0 gc "statepoint-example" {
  %done = icmp eq i64 %depth, 0
  br i1 %done, label %bottom, label %deeper
bottom:
  call void @gc_collect()
  ret i64 0
deeper:
  %p = call %gc @box_in_place(i64 1)
  %less = sub i64 %depth, 1
  %hash = mul i64 %depth, %depth
  %bit = and i64 %hash, 64
  %left = icmp eq i64 %bit, 0
  br i1 %left, label %directly, label %indirectly
directly:
  %a = call i64 @descend(i64 %less)
  br label %back
indirectly:
  %b = call i64 @detour(i64 %less)
  br label %back
back:
  %r = phi i64 [ %a, %directly ], [ %b, %indirectly ]
  %v = load volatile i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

define i64 @detour(i64 %depth) #0 gc "statepoint-example" {
  %r = call i64 @descend(i64 %depth)
  %same = call i64 @opaque(i64 %r)
  ret i64 %same
}
