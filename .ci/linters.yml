name: rpcg-linters
channels: [conda-forge, nodefaults]
dependencies: [ruff=0.16, mypy=1.20, numpy, matplotlib-base]
