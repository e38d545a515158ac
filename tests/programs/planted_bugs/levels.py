import signals

for step in range(1000):
    samples = [step * 1000 + offset for offset in range(3000)]
    level = signals.mean(samples)
    assert level == sum(samples) / len(samples), f"step {step} is wrong"
