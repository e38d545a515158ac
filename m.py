import scales
while True: scales.net(1)
