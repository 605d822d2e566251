matmul bench {
  shape = 256x8x256
  case a { batch = 2**2**99 }
  case b { alpha = 1e999 }
  case c { batch = 8 / (n - 8) }
  case d { batch = 4**0.5 }
  case e { batch = f16 * 2 }
  case f { timeout = 1s + 1 }
  case g { batch = 1e19 }
}
