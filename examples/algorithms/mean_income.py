def mean_income(incomes, cap):
    clipped = [min(max(income, 0), cap) for income in incomes]
    return sum(clipped) / len(clipped)
