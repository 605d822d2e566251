let batch = 8

matmul bench {
  shape = 256x8x256
  where backend == avx2
}
