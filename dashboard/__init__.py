"""The Streamlit app that shows a battle. It only reads."""
