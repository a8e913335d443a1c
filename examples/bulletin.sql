-- name: Jobs by sex
SELECT job, sex, COUNT(*) AS applicants FROM data GROUP BY job, sex;

-- name: Defaults by job
-- weight: 4
SELECT job, "default", COUNT(*) AS applicants FROM data GROUP BY job, "default";

-- name: Loans
SELECT sex, COUNT(*) AS applicants, AVG(loan_amount) AS mean, MEDIAN(loan_amount) AS median FROM data GROUP BY sex;
