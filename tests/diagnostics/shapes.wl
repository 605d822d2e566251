let hidden = 64
matmul glued { shape = hiddenx1xhidden }
matmul product { shape = 64 * 64 * 64 }
matmul listed { shape = [64, 64, 64] }
matmul batched { shape = 2x64x64x64 }
matmul empty { shape = 64x0x64 }
