shape = 64x64x64
