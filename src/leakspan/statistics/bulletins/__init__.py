"""Many tables under one ε: what to measure, how to share the noise, and the workbook."""
