"""Many differentially private tables under one ε, as a workbook."""
