; examples/binary_trees.ll on LLVM's shadow stack: the same roots, kept in slots that it links.
%node = type { ptr, ptr, i64 }

declare ptr @gc_alloc(i64, i64)
declare void @llvm.gcroot(ptr, ptr)

define internal ptr @build(i64 %height) uwtable gc "shadow-stack" {
entry:
  %root = alloca ptr
  call void @llvm.gcroot(ptr %root, ptr null)
  %node = call ptr @gc_alloc(i64 2, i64 3)
  %value = getelementptr %node, ptr %node, i64 0, i32 2
  store i64 %height, ptr %value
  %below = sub i64 %height, 1
  %is_leaf = icmp eq i64 %below, 0
  br i1 %is_leaf, label %leaf, label %keep

leaf:
  ret ptr %node

keep:
  store ptr %node, ptr %root
  br label %children

children:
  %index = phi i64 [ 0, %keep ], [ 1, %children ]
  %child = call ptr @build(i64 %below)
  %moved = load ptr, ptr %root
  %field = getelementptr ptr, ptr %moved, i64 %index
  store ptr %child, ptr %field
  %left = icmp eq i64 %index, 0
  br i1 %left, label %children, label %done

done:
  ret ptr %moved
}

define internal i64 @sum(ptr %node) uwtable gc "shadow-stack" {
entry:
  %root = alloca ptr
  call void @llvm.gcroot(ptr %root, ptr null)
  %is_empty = icmp eq ptr %node, null
  br i1 %is_empty, label %empty, label %inner

empty:
  ret i64 0

inner:
  store ptr %node, ptr %root
  %left = load ptr, ptr %node
  %left_sum = call i64 @sum(ptr %left)
  %node.1 = load ptr, ptr %root
  %right_field = getelementptr %node, ptr %node.1, i64 0, i32 1
  %right = load ptr, ptr %right_field
  %right_sum = call i64 @sum(ptr %right)
  %node.2 = load ptr, ptr %root
  %value_field = getelementptr %node, ptr %node.2, i64 0, i32 2
  %value = load i64, ptr %value_field
  %below = add i64 %left_sum, %right_sum
  %total = add i64 %below, %value
  ret i64 %total
}

define i64 @shadow_trees(i64 %tallest) uwtable gc "shadow-stack" {
entry:
  %root = alloca ptr
  call void @llvm.gcroot(ptr %root, ptr null)
  %kept = call ptr @build(i64 %tallest)
  store ptr %kept, ptr %root
  br label %loop

loop:
  %height = phi i64 [ 1, %entry ], [ %taller, %loop ]
  %so_far = phi i64 [ 0, %entry ], [ %more, %loop ]
  %tree = call ptr @build(i64 %height)
  %tree_sum = call i64 @sum(ptr %tree)
  %more = add i64 %so_far, %tree_sum
  %taller = add i64 %height, 1
  %finished = icmp ugt i64 %taller, %tallest
  br i1 %finished, label %done, label %loop

done:
  %moved = load ptr, ptr %root
  %kept_sum = call i64 @sum(ptr %moved)
  %total = add i64 %more, %kept_sum
  ret i64 %total
}
