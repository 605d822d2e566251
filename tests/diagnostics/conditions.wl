matmul bench {
  shape = 256x8x256
  case a { where a == q6k }
  case b { where a == "f32" }
  case c { where m }
  case e { where backend == cpu(threads = 2) }
  case f { where backend.pth == avx2 }
  case g { where backend.threads > 2 }
  case h { backend = all; where backend == cpu }
  case i { where n == [1, 2] }
  case j { where a < f16 }
}
