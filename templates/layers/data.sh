# shellcheck shell=bash disable=SC2034 # build.sh reads these.
# The layer of `data`: NumPy, pandas, Matplotlib, SciPy and IPython.

# All that is installed. Each has wheels for the Pythons of Debian 12 and 13.
wheels=(
  ipython==9.19.1 matplotlib==3.11.2 numpy==2.4.6 pandas==3.1.2 scipy==1.17.1
  asttokens==3.0.2 contourpy==1.3.3 cycler==0.12.1 executing==2.3.0 fonttools==4.69.1
  ipython_pygments_lexers==1.2.0 jedi==0.20.2 kiwisolver==1.5.1 matplotlib-inline==0.2.2
  packaging==26.4 parso==0.8.8 pexpect==4.9.0 pillow==13.0.0 prompt_toolkit==3.0.53 psutil==7.2.2
  ptyprocess==0.7.0 pure_eval==0.2.4 pygments==2.21.1 pyparsing==3.3.4 python-dateutil==4.0.0
  stack-data==0.6.3 traitlets==5.16.1 typing_extensions==4.16.0 tzdata==2026.6 wcwidth==0.9.6
)

# Makes Matplotlib's font cache. Its own place for that is the user's home, which a layer of root's
# files cannot touch.
finish() {
  local folder=/usr/local/share/matplotlib site=(/usr/local/lib/python3*/dist-packages)
  echo "import os; os.environ.setdefault('MPLCONFIGDIR', '$folder')" >"${site[0]}/matplotlib-folder.pth"
  mkdir -p $folder
  echo 'backend: Agg' >$folder/matplotlibrc
  python3 -B -c 'import matplotlib.font_manager'
}
