; It writes a large number over all that lies between a variable alloca and its own frame's top.
declare void @exit(i32)
declare ptr @llvm.frameaddress.p0(i32)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define i64 @run() #0 gc "stackmap" {
  %two = call i64 @opaque(i64 2)
  %array = alloca %gc, i64 %two
  call void @escape(ptr %array)
  %top = call ptr @llvm.frameaddress.p0(i32 0)
  %from = ptrtoint ptr %array to i64
  %to = ptrtoint ptr %top to i64
  %size = sub i64 %to, %from
  call void @llvm.memset.p0.i64(ptr %array, i8 7, i64 %size, i1 true)
  call void @gc_collect()
  call void @exit(i32 0)
  unreachable
}
