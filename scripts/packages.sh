# shellcheck shell=bash
# Everything that the project installs, by purpose. Sourced by setup.sh and conda-env.sh.

# Debian's and Ubuntu's names. With a|b either will do, and a is installed if neither is there.
system_packages() {
  case $1 in
    build)
      echo g++ cmake ninja-build ccache libfmt-dev libcli11-dev libtomlplusplus-dev libncurses-dev nlohmann-json3-dev
      echo libsqlite3-dev libzstd-dev zlib1g-dev liblzma-dev libpugixml-dev libpcre2-dev
      echo libcctz-dev tzdata
      echo libyaml-dev
      echo libopenblas0-pthread # `bench` loads it at run time.
      echo 'libcurl4-openssl-dev|libcurl4-gnutls-dev'
      # Debian 12's default Boost is 1.74, which is too old. Ubuntu 24.04's is 1.83, and it has no 1.81.
      if grep -qs bookworm /etc/os-release; then echo libboost1.81-dev; else echo 'libboost-dev|libboost1.83-dev'; fi
      echo libssl-dev libsnappy-dev libprotozero-dev
      ;;
    # Node.js from nvm or NodeSource brings its own npm, with which Debian's would conflict.
    web) command -v npm >/dev/null || echo nodejs npm ;;
    browser) echo chromium ;;
    python) echo python3 ;;
    test)
      echo libgtest-dev libgmock-dev librapidcheck-dev python3-pytest python3-pytest-xdist binutils mold tmux zstd
      echo openssl openapi-specification python3-jsonschema
      ;;
    integration)
      echo openssh-client openssh-server prometheus-alertmanager
      echo pkgconf
      # For systemd-analyze. Without systemd-sysv it does not become init, and starts nothing.
      echo 'systemd|elogind' # They conflict. With the second, the unit's test is skipped.
      echo bash-completion fish man-db zsh
      echo python3-grpcio python3-protobuf python3-yaml
      ;;
    slurm) echo munge slurm-client slurmctld slurmd ;;
    fuzz) echo clang-19 libclang-rt-19-dev ;;
    dist) echo dpkg-dev python3 ;;
    try-dist) echo debootstrap python3-venv ;;
    windows) echo g++-mingw-w64-x86-64-posix libz-mingw-w64-dev ;;
    wine) echo wine64 ;;
    lint) echo clang-format-19 shellcheck ;;
    # What Zabbix's programs need, which are unpacked below.
    zabbix-agent) echo libmodbus5 'libcurl3-gnutls|libcurl3t64-gnutls' ;;
    zabbix-server)
      echo libevent-2.1-7 libodbc2 libopenipmi0 libsnmp40 libmariadb3 mariadb-server-core mariadb-client-core
      echo php-cli php-bcmath php-mbstring php-mysql php-xml
      ;;
    *) return 1 ;;
  esac
}

# What must be on PATH where there is no apt. CMake reports missing libraries itself.
system_commands() {
  case $1 in
    build) echo c++ cmake ninja ;;
    web) echo node npm ;;
    browser) echo chromium ;;
    python) echo python3 ;;
    test) echo ctest nm tmux zstd ;;
    slurm) echo sbatch scontrol squeue ;;
    integration) echo ssh ssh-keygen ;;
    windows) echo x86_64-w64-mingw32-g++-posix ;;
    lint) echo clang-format-19 shellcheck ;;
  esac
}

# Servers for the integration tests. They are unpacked and not installed: see unpacked-env.sh.
unpacked_packages() {
  case $1 in
    victoria-metrics | zabbix-agent) echo "$1" ;;
    zabbix-server) echo zabbix-server-mysql zabbix-frontend-php ;;
    # After Debian 12 promtool has a package of its own.
    prometheus) if grep -qs bookworm /etc/os-release; then echo prometheus; else echo prometheus promtool; fi ;;
    *) return 1 ;;
  esac
}

conda_packages() {
  case $1 in
    peers) echo python=3.14.8 nvidia-ml-py=13.595.45 gpustat=1.1.1 cuda-nvml-dev=13.2.51 ;;
    kubernetes) echo kubernetes-server=1.34.3 kubernetes-helm=4.2.0 etcd=3.4.16 ;;
    cuda) echo cuda-cupti-dev=13.2.23 cuda-cudart-dev=13.2.51 cuda-crt-dev_linux-64=13.2.78 cuda-nvtx-dev=13.2.20 ;;
    # Its headers, without the library's hundreds of megabytes.
    cublas) echo --no-deps libcublas-dev=13.3.0.5 ;;
    torch) echo python=3.12.15 pip=26.2.1 'pytorch=2.13.0=cpu_generic*' ;;
    # The compiler and libraries of the packages that run on glibc 2.28.
    portable)
      echo binutils_impl_linux-64=2.46.1=default_hfdba357_103 c-ares=1.34.8=hebe6cf0_2 cli11=2.7.2=h54a6638_1
      echo fmt=12.2.0=h76c4fd7_1 gxx_linux-64=14.4.0=h0047a55_2 keyutils=1.6.3=h7cc23a3_1 krb5=1.22.2=hbc21106_2
      echo libabseil=20260526.0=cxx17_h0dc7533_3 libboost-headers=1.91.0=ha770c72_0 libcurl=8.21.0=hcf29cc6_1
      echo libgcc=16.2.0=ha9f2e26_7 libgfortran5=16.2.0=h6b99dfc_7 liblzma-devel=5.8.3=hb03c661_1
      echo liblzma=5.8.3=hb03c661_1 libnghttp2=1.68.1=h74cf4be_1 libopenblas=0.3.34=pthreads_hf13c14d_2
      echo libsqlite=3.54.1=h0737f62_100 libssh2=1.11.1=h6154650_1 libstdcxx=16.2.0=h934c35e_7
      echo libzlib=1.3.2=h25fd6f3_3 ncurses=6.6=hdb14827_1 nlohmann_json=3.12.0=h54a6638_2 openssl=3.6.5=h781a0a9_0
      echo patchelf=0.19.2=hee9eb32_0 pcre2=10.47=h8b3dc9c_1 pugixml=1.15=h3f63f65_0 snappy=1.2.2=h34e00bb_2
      echo sysroot_linux-64=2.28=h4ee821c_9 tomlplusplus=3.3.0=hcb278e6_0 yaml=0.2.5=hebe6cf0_3
      echo zlib=1.3.2=h25fd6f3_3 zstd=1.5.7=hb78ec9c_7
      ;;
    lint) echo python=3.11.17 ruff=0.16.9 mypy=2.3.0 ;;
    # From 22 on, clang-tidy skips the system's headers, which halves its time. clang-22 has its own headers.
    tidy) echo clang-tools=22.1.0 clang-22=22.1.0 ;;
    *) return 1 ;;
  esac
}
