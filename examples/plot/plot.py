"""Reads a CSV file and returns a plot. In this folder:

bulkhead run plot.py --template data --file rain.csv --collect '*.png'
"""

import matplotlib.pyplot as plt
import pandas as pd

rain = pd.read_csv("rain.csv", index_col="month")
print("The wettest is", rain.sum().idxmax())

rain.plot(marker="o", ylabel="mm", title="Rain by month (made-up figures)")
plt.savefig("rain.png")
