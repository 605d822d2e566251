matmul bench {
  shape = 256x8x256
  let width = [1, 2]
  case a { batch = [] }
  case b { batch = 8..1 }
  case c { batch = 1..width }
  case d { batch = 1..8 step 0 }
  case e { batch = 0..8 times 2 }
  case f { batch = 1..2.5 }
  case g { batch = range(1, 8) }
}
