let größe = 4
