matmul bench {
  shape = 256x8x256
  batch = 1, reps = 2
}
