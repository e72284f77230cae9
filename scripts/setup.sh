# Shared by scripts/demo and scripts/test, which source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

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

# Make .venv with the project and one of its extras, unless that is up to date, and use it.
need_environment() {
    local extra=$1 python
    if [[ ! -d $venv ]]; then
        command -v python3 >/dev/null || need_packages python3
        python=$(find_python)
        if ! "$python" -c 'import ensurepip' 2>/dev/null; then
            need_packages "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
        fi
        "$python" -m venv "$venv" || { rm -rf "$venv" && return 1; }
    fi
    export PATH="$venv/bin:$venv/Scripts:$PATH"
    if ! cmp -s "$root/pyproject.toml" "$venv/installed-$extra"; then
        echo "Installing napari-holotomo into $venv. The first time takes a few minutes."
        # The release that is tested. Left to itself, pip would take the newest one.
        python -c 'import torch' 2>/dev/null ||
            python -m pip install --quiet --disable-pip-version-check torch==2.13.0
        (cd "$root" && python -m pip install --quiet --disable-pip-version-check -e ".[$extra]")
        cp "$root/pyproject.toml" "$venv/installed-$extra"
    fi
}
