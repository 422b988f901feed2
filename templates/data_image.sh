#!/usr/bin/env bash
# Builds the layer that the `data` template lays over `base`: NumPy, pandas, Matplotlib, SciPy and
# IPython, byte-compiled, with Matplotlib's font cache ready. It needs no root.
#
# Usage: data_image.sh BASE_IMAGE_FOLDER OUTPUT_FILE
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

# All that is installed. Each has wheels for the Pythons of Debian 12 and 13.
readonly wheels=(
  ipython==9.19.1 matplotlib==3.11.2 numpy==2.4.6 pandas==3.1.2 scipy==1.17.1
  asttokens==3.0.2 contourpy==1.3.3 cycler==0.12.1 executing==2.3.0 fonttools==4.69.1
  ipython_pygments_lexers==1.2.0 jedi==0.20.2 kiwisolver==1.5.1 matplotlib-inline==0.2.2
  packaging==26.4 parso==0.8.8 pexpect==4.9.0 pillow==13.0.0 prompt_toolkit==3.0.53 psutil==7.2.2
  ptyprocess==0.7.0 pure_eval==0.2.4 pygments==2.21.1 pyparsing==3.3.4 python-dateutil==4.0.0
  stack-data==0.6.3 traitlets==5.16.1 typing_extensions==4.16.0 tzdata==2026.6 wcwidth==0.9.6
)
# Python trusts compiled code only if its source has the time that it had then.
readonly file_time=1700000000
# Matplotlib's own choice is in the user's home, which a layer of root's files cannot touch.
readonly matplotlib_folder=/usr/local/share/matplotlib

say() { echo "data image: $*"; }

# The guest's Python knows which wheels fit it. Run among the host's files, its pip also finds the
# host's mirror, proxy and certificates, wherever they are configured.
download() {
  local libraries=$work/base/usr/lib/x86_64-linux-gnu
  "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$work/base/usr/bin/python3" -I -B \
    -m pip download --quiet --disable-pip-version-check --no-input --no-deps --only-binary=:all: \
    --dest "$work/wheels" "${wheels[@]}"
}

# Sees nothing of the host, and writes only to the layer.
in_guest() {
  bwrap --unshare-all --die-with-parent --clearenv --setenv PATH /usr/local/bin:/usr/bin \
    --setenv HOME /tmp --ro-bind "$work/base" / --dev /dev --tmpfs /tmp --chdir /tmp \
    --ro-bind "$work/wheels" /tmp/wheels --bind "$work/layer/usr/local" /usr/local "$@"
}

# With no index, pip fails if the list above lacks something that a wheel needs.
install_wheels() {
  in_guest python3 -m pip install --quiet --no-index --find-links /tmp/wheels --ignore-installed \
    --no-compile --no-cache-dir --root-user-action=ignore "${wheels[@]}"
}

prepare_matplotlib() {
  local packages=("$work"/layer/usr/local/lib/python3*/dist-packages)
  echo "import os; os.environ.setdefault('MPLCONFIGDIR', '$matplotlib_folder')" \
    >"${packages[0]}/matplotlib-folder.pth"
  mkdir -p "$work/layer$matplotlib_folder"
  echo 'backend: Agg' >"$work/layer$matplotlib_folder/matplotlibrc"
  in_guest python3 -B -c 'import matplotlib.font_manager'
}

byte_compile() {
  find "$work/layer" -name '*.py' -exec touch --date="@$file_time" {} +
  in_guest python3 -m compileall -q -x /tests/ /usr/local/lib
}

readonly image=$1 output=$2
work=$(mktemp -d "$output.building-XXXXXX")
trap 'rm -rf "$work"' EXIT
work=$(realpath "$work")
umask 022

say 'unpacking the base image'
# Only root can make its device files, which are not needed: -d0 keeps quiet about them.
fsck.erofs -d0 --extract="$work/base" --no-preserve "$image/root.erofs"
say "downloading ${#wheels[@]} wheels"
download
say 'installing them'
mkdir -p "$work/layer/usr/local"
install_wheels
say 'compiling them'
byte_compile
say 'listing the fonts'
prepare_matplotlib
say 'packing the layer'
find "$work/layer/usr/local" -type d -exec chmod 0777 {} + # As in `base`, so that pip works.
mkfs.erofs --quiet -Enoinline_data -x-1 --all-root -T "$file_time" "$work/layer.erofs" "$work/layer"
mv "$work/layer.erofs" "$output"
