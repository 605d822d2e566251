matmul bench { m = 1..4096; n = 1..4096; k = 1..4096 }
