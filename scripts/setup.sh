# Shared by the other scripts, which source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${HOLOTOMO_VENV:-.venv}
[[ $venv == /* ]] || venv=$root/$venv
oldest_python=3.11 newest_python=3.13
torch=(torch==2.13.0) # the release that is tested; left to itself, pip would take the newest

# What Qt and OpenGL need on Debian and Ubuntu. Desktops have most of it already.
qt_packages=(
    libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri libglib2.0-0 libglx-mesa0
    libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-xinerama0 libxkbcommon-x11-0
)

has_screen() {
    [[ $(uname) != Linux || -n ${DISPLAY:-} || -n ${WAYLAND_DISPLAY:-} ]]
}

# Install those of the given packages that are missing. Other systems are left alone.
need_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=() as_root=(env)
    for package in "$@"; do
        # Newer releases have added t64 to some names.
        if [[ $(dpkg-query -W -f='${db:Status-Abbrev}' "$package" "${package}t64" 2>/dev/null) != *ii* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    echo "Installing system packages: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo env)
    "${as_root[@]}" apt-get update -qq || true # one unreachable source need not stop the rest
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

find_python() {
    local python
    for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "Python 3.11 or newer is needed. Install it, or name it: PYTHON=/path/to/python" >&2
    return 1
}

# Make the environment `venv` unless it is there, and use it.
need_venv() {
    local python
    if [[ ! -d $venv ]]; then
        command -v python3 >/dev/null || need_packages python3
        python=$(find_python)
        if ! "$python" -c 'import ensurepip' 2>/dev/null; then
            need_packages "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
        fi
        "$python" -m venv "$venv" || { rm -rf "$venv" && return 1; }
    fi
    export PATH="$venv/bin:$venv/Scripts:$PATH"
}

install() {
    python -m pip install --quiet --disable-pip-version-check "$@"
}

# Make `venv` from these packages of conda-forge, and use it. That has every Python, and a PyTorch
# without CUDA libraries of several GB.
need_conda_venv() {
    local command=create
    [[ ! -d $venv/conda-meta ]] || command=install
    micromamba "$command" --quiet --yes --prefix "$venv" --channel conda-forge "$@" pip uv
    need_venv
}

# uv installs much faster than pip, and all environments share its cache.
uv_install() {
    uv pip install --quiet --native-tls --python "$venv" "$@"
}

# Put the project and these extras into `venv`, unless that is up to date. QT_API names the binding.
need_environment() {
    local extras=$1 binding=${QT_API:-pyqt6}
    local stamp=$venv/installed-$extras-$binding
    need_venv
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        echo "Installing napari-holotomo into $venv. The first time takes a few minutes."
        python -c 'import torch' 2>/dev/null || install "${torch[@]}"
        (cd "$root" && install -e ".[$extras]" "napari[$binding]")
        cp "$root/pyproject.toml" "$stamp"
    fi
}

on_virtual_screen() {
    if command -v xvfb-run >/dev/null; then
        QT_QPA_PLATFORM=xcb xvfb-run --auto-servernum --server-args="-screen 0 1366x768x24" "$@"
    else
        "$@"
    fi
}

# The docks' tests open real windows. Where there is Xvfb, each process gets a screen of its own.
run_tests() {
    cd "$root"
    unset PYTHONDONTWRITEBYTECODE # else each process that a test starts compiles napari again
    if command -v Xvfb >/dev/null; then
        unset WAYLAND_DISPLAY
        export QT_QPA_PLATFORM=xcb
        export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 # the processes fill the cores
        export GALLIUM_NOOP=1 # OpenGL checks its calls, but fills in no pixels: 40 ms a repaint
        exec python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
    fi
    exec python -m pytest "$@"
}
