# shellcheck shell=bash disable=SC2034 # build.sh reads these.
# What `code-interpreter-v1` lays over `data`: the libraries and languages of E2B's template.

packages=(default-jdk-headless esbuild fonts-dejavu-core r-base-core)

# Each has wheels for the Pythons of Debian 12 and 13.
wheels=(
  aiohttp==3.14.5 beautifulsoup4==4.15.0 bokeh==3.9.2 gensim==4.4.0 imageio==2.39.0 joblib==1.6.0
  librosa==0.11.0 nbformat==5.11.1 nltk==3.10.4 opencv-python-headless==5.1.0.95 openpyxl==3.1.5
  orjson==3.13.0 plotly==7.3.0 pytest==9.2.0 python-docx==1.2.0 pytz==2026.6 requests==2.34.2
  scikit-image==0.26.0 scikit-learn==1.9.1 seaborn==0.13.2 soundfile==0.14.0 spacy==3.8.21
  sympy==1.14.0 textblob==0.20.1 tornado==6.6.2 xarray==2026.9.0 xlrd==2.0.2
  # What those need.
  aiohappyeyeballs==2.7.1 aiosignal==1.4.0 annotated-doc==0.0.7 annotated-types==0.9.0 anyio==4.17.0
  attrs==26.1.0 audioread==3.1.0 blis==1.3.4 catalogue==2.0.10 certifi==2026.10.19.post1 cffi==2.1.1
  charset-normalizer==3.5.3 click==8.5.1 cloudpathlib==0.26.0 cloudpickle==3.1.3 confection==1.3.4
  cymem==2.0.16 decorator==5.3.2 defusedxml==0.7.1 et-xmlfile==2.0.0 fastjsonschema==2.22.3
  frozenlist==1.8.0 h11==0.16.0 httpcore2==2.18.4 httpx2==2.18.4 idna==3.22 iniconfig==2.3.1
  jinja2==3.1.6 jsonschema==4.26.0 jsonschema-specifications==2025.9.1 jupyter-core==5.9.1
  lazy-loader==0.6 llvmlite==0.50.0 lxml==6.2.1 markdown-it-py==4.4.0 markupsafe==3.0.4 mdurl==0.1.2
  mpmath==1.3.0 msgpack==1.2.4 multidict==7.3.0 murmurhash==1.0.16 narwhals==2.31.0 networkx==3.6.1
  numba==0.68.1 platformdirs==4.16.0 pluggy==1.7.0 pooch==1.9.0 preshed==3.0.16 propcache==0.5.4
  pycparser==3.12 pydantic==2.14.4 pydantic-core==2.50.5 pyyaml==6.0.5 referencing==0.37.0
  regex==2026.12.32 rich==15.0.0 rpds-py==2026.9.1 setuptools==84.2.1 shellingham==1.5.4
  smart-open==10.1.0 soupsieve==2.10 soxr==1.2.0 spacy-legacy==3.0.12 spacy-loggers==1.0.5
  srsly==2.5.6 thinc==10.0.0 threadpoolctl==3.8.0 tifffile==2026.3.3 tqdm==4.70.2 truststore==0.10.5
  typer==0.31.1 typing-inspection==0.4.5 urllib3==2.8.1 wasabi==1.1.3 weasel==1.1.0 wrapt==2.5.2
  xyzservices==2026.9.1 yarl==1.25.1
  {audioop-lts==0.3.1,standard-{aifc,chunk,sunau}==3.13.0}';python_version>="3.13"'
)
