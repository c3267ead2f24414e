/* What a campaign's folder holds, in sum. */
#ifndef RPCG_STUDY_CAMPAIGN_SUMMARY_H
#define RPCG_STUDY_CAMPAIGN_SUMMARY_H

#include "study/campaign/folder.h"

/* Writes summary.json and each detector's profile, from the folder's files alone, and returns the
   summary for the caller to release. A failure is the folder's complaint. Not collective. */
json_t *summary_write(Folder *folder, const Campaign *campaign);

#endif
