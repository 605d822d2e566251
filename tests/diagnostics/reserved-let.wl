let case = 4
