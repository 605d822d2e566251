matmul bench {
  shape = 256x8x256
  batch = 2 // two
}
