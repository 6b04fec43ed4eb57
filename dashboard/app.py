"""The entry point: `streamlit run dashboard/app.py`."""

import streamlit as st

from dashboard import screen

screen.set_up()
st.fragment(screen.show, run_every=screen.REFRESH_SECONDS)()
