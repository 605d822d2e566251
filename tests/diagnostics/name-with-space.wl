matmul bench {
  shape = 256x8x256
  case lm head { }
}
