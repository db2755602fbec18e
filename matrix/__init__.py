"""The harness: releases → environments → probes → results → report. It never imports LangGraph."""
