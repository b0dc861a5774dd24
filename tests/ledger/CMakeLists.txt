gpuwhy_test(ledger SOURCES balance_test.cpp calendar_test.cpp ledger_test.cpp payers_test.cpp prices_test.cpp
            runs_test.cpp slurm_test.cpp USES books slurm usage)
