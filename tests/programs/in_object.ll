; A bridge that keeps its object only inside two stack objects, each a count and then pointers.
define i64 @through_object(ptr %callee, %gc %p, i64 %n) #0 gc "statepoint-example" {
  %first = alloca { i64, %gc }
  %second = alloca { i64, %gc, %gc }
  %first.p = getelementptr i64, ptr %first, i64 1
  %second.null = getelementptr i64, ptr %second, i64 1
  %second.p = getelementptr i64, ptr %second, i64 2
  store i64 1, ptr %first
  store %gc %p, ptr %first.p
  store i64 2, ptr %second
  store %gc null, ptr %second.null
  store %gc %p, ptr %second.p
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(i64 (%gc, i64)) %callee, i32 2, i32 0, %gc %p, i64 %n, i32 0, i32 0) [ "gc-live"(ptr %first, ptr %second) ]
  %r = call i64 @llvm.experimental.gc.result.i64(token %t)
  %p1 = load volatile %gc, ptr %first.p
  %p2 = load volatile %gc, ptr %second.p
  %v1 = load i64, %gc %p1
  %v2 = load i64, %gc %p2
  %s1 = add i64 %r, %v1
  %s2 = add i64 %s1, %v2
  ret i64 %s2
}
