matmul bench { shape = 1xhidden x 1 }
