matmul bench { shape = 64, 64, 64 }
